# hack/git-image makes this base, which has a shell and git.
FROM harness-test/git:1
COPY agent /bin/agent
USER 1000
CMD ["/bin/agent"]
