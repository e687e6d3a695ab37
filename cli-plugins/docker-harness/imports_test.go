package main

import (
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

const module = "github.com/docker-harness/docker-harness/"

// tiers lists packages from the top down. Each may import only those of a lower tier.
var tiers = []string{
	"docker-harness",
	"commands",
	"devcontainer",
	"dashboard config",
	"doctor watch launch footprint",
	"prune storage usage probe",
	"account retire confine limits images",
	"checkout egress helper history layers",
	"sandbox",
	"marks",
	"engine owner output actions",
	"buildflag contextfiles statedir units text refusal dockerfile provenance scaffold version seeded",
}

func TestImportsPointOneWay(t *testing.T) {
	tier := func(pkg string) int {
		return slices.IndexFunc(tiers, func(names string) bool { return slices.Contains(strings.Fields(names), path.Base(pkg)) })
	}
	out, err := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, ".").Output()
	assert.NilError(t, err)
	for line := range strings.Lines(string(out)) {
		pkg, imports := strings.Fields(line)[0], strings.Fields(line)[1:]
		if !strings.HasPrefix(pkg, module) {
			continue
		}
		assert.Check(t, tier(pkg) >= 0, "%s has no tier", pkg)
		for _, imported := range imports {
			assert.Check(t, !strings.HasPrefix(imported, module) || tier(imported) > tier(pkg), "%s imports %s", pkg, imported)
			forCommands := imported == "github.com/spf13/cobra" || imported == "github.com/docker/cli/cli/command"
			assert.Check(t, !forCommands || path.Base(pkg) == "commands", "%s imports %s", pkg, imported)
		}
	}
}
