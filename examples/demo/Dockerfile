# "make demo" compiles ./agent to ./stand-in first.
FROM scratch
ARG GREETING=hi
ENV GREETING=$GREETING
COPY stand-in /$GREETING
COPY stand-in /agent
USER 1000
ENTRYPOINT ["/agent"]
