package commands

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/internal/config"
)

// filterKey turns the value into a function that tests a row, for one key of --filter KEY=VALUE.
type filterKey[T any] struct {
	compile func(value string) (func(T) bool, error)
	choices []string
}

func equals[T any](field func(T) string) filterKey[T] {
	return filterKey[T]{compile: func(value string) (func(T) bool, error) {
		return func(row T) bool { return field(row) == value }, nil
	}}
}

// hasRole refuses what --role refuses, because a mistyped role would look like a role that no sandbox has.
func hasRole[T any](field func(T) string) filterKey[T] {
	return filterKey[T]{compile: func(value string) (func(T) bool, error) {
		role, err := config.ParseRole(value)
		return func(row T) bool { return field(row) == role }, err
	}}
}

func oneOf[T any, V ~string](field func(T) V, values ...V) filterKey[T] {
	choices := make([]string, len(values))
	for i, value := range values {
		choices[i] = string(value)
	}
	return filterKey[T]{choices: choices, compile: func(value string) (func(T) bool, error) {
		if !slices.Contains(choices, value) {
			return nil, fmt.Errorf("%q is not one of %s", value, strings.Join(choices, ", "))
		}
		return func(row T) bool { return field(row) == V(value) }, nil
	}}
}

// matches takes a regular expression that may match any part, as the name filter of docker ps does.
func matches[T any](field func(T) string) filterKey[T] {
	return filterKey[T]{compile: func(value string) (func(T) bool, error) {
		pattern, err := regexp.Compile(value)
		return func(row T) bool { return pattern.MatchString(field(row)) }, err
	}}
}

// filter has the tests for each key that was given. A row must pass at least one test of every key.
type filter[T any] map[string][]func(T) bool

func addFilterFlag[T any](cmd *cobra.Command, keys map[string]filterKey[T]) filter[T] {
	f := filter[T]{}
	names := slices.Sorted(maps.Keys(keys))
	cmd.Flags().VarP(parsedFlag{kind: "filter", set: func(s string) error {
		name, value, hasValue := strings.Cut(s, "=")
		name = strings.ToLower(strings.TrimSpace(name))
		key, isKey := keys[name]
		if !hasValue || !isKey {
			return fmt.Errorf("%q is not a valid filter: write KEY=VALUE, with one of the keys %s",
				s, strings.Join(names, ", "))
		}
		test, err := key.compile(strings.TrimSpace(value))
		f[name] = append(f[name], test)
		return err
	}}, "filter", "f", "Filter the output with KEY=VALUE. The keys are "+strings.Join(names, ", "))

	var completions []string
	for _, name := range names {
		if keys[name].choices == nil {
			completions = append(completions, name+"=")
		}
		for _, choice := range keys[name].choices {
			completions = append(completions, name+"="+choice)
		}
	}
	const directive = cobra.ShellCompDirectiveNoSpace | cobra.ShellCompDirectiveNoFileComp
	_ = cmd.RegisterFlagCompletionFunc("filter", cobra.FixedCompletions(completions, directive))
	return f
}

func (f filter[T]) apply(rows []T) []T {
	return slices.DeleteFunc(rows, func(row T) bool {
		for _, tests := range f {
			if !slices.ContainsFunc(tests, func(test func(T) bool) bool { return test(row) }) {
				return true
			}
		}
		return false
	})
}
