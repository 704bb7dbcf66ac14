package main

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
)

// edit is one change to a released tree, and the only break that it must cause. A compatible change wants "".
type edit struct{ old, replacement, want string }

// tree writes files to a new folder, with the edit made in their names and content.
func tree(t *testing.T, files map[string]string, e edit) string {
	t.Helper()
	dir, changed := t.TempDir(), false
	for name, content := range files {
		changed = changed || strings.Contains(name+content, e.old)
		path := filepath.Join(dir, strings.ReplaceAll(name, e.old, e.replacement))
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(content, e.old, e.replacement)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if !changed {
		t.Fatalf("no file holds %q", e.old)
	}
	return dir
}

func wantBreak(t *testing.T, change string, breaks []string, want string) {
	t.Helper()
	if got := strings.Join(breaks, "\n"); len(breaks) > 1 || (want == "") != (got == "") || !strings.Contains(got, want) {
		t.Errorf("%s: got %q, want %q", change, breaks, want)
	}
}

func checkEdits(t *testing.T, compare comparison, files map[string]string, edits []edit) {
	t.Helper()
	released := tree(t, files, edit{})
	for _, e := range edits {
		breaks, err := compare(released, tree(t, files, e))
		if err != nil {
			t.Fatal(err)
		}
		wantBreak(t, e.old+" to "+e.replacement, breaks, e.want)
	}
}

func TestGoAPIBreaksAreFound(t *testing.T) {
	checkEdits(t, compareGoAPI, map[string]string{
		"go.mod":                  "module example.com/m\ngo 1.24\n",
		"internal/store/store.go": "package store\ntype Store struct{}\ntype Limits struct{}\nfunc Helper() {}\n",
		"extra/extra.go":          "package extra\n",
		"lib/lib.go": `package lib
import s "example.com/m/internal/store"
type Options struct{ Name string }
func Open(*s.Store, int) {}
func Close() {}
`,
	}, []edit{
		{"func Close() {}", "func Close() {}\nfunc Added() {}", ""},
		{"func Helper() {}", "", ""},
		{"internal/store", "internal/hub/layers", ""},
		{"func Close() {}", "", "lib: Close: removed"},
		{"Name string", "Name int", "Options.Name: changed from string to int"},
		{"Store, int", "Store, string", "Open: changed"},
		{"*s.Store", "*s.Limits", "Open: changed"},
		{"extra/", "internal/extra/", "extra: removed"},
	})
}

func TestCRDBreaksAreFound(t *testing.T) {
	checkEdits(t, compareCRDs, map[string]string{"manifests/hub/definitions/apps.yaml": `
metadata: {name: apps.example.com}
spec:
  scope: Namespaced
  names: {kind: App, shortNames: [ap]}
  versions:
  - name: v1
    served: true
    subresources: {status: {}}
    selectableFields: [{jsonPath: .mode}]
    schema:
      openAPIV3Schema:
        type: object
        required: [mode]
        x-kubernetes-validations: [{rule: has(self.size), message: sized}]
        properties:
          mode: {type: string, enum: [Apply, Observe], default: Apply, description: How}
          size: {type: integer, minimum: 1, maximum: 10}
          tags: {type: array, items: {type: string, maxLength: 63}}
          labels: {type: object, additionalProperties: {type: boolean}}
`}, []edit{
		{"          size:", "          added: {type: object, required: [a]}\n          size:", ""},
		{"Observe]", "Observe, Audit]", ""},
		{"minimum: 1, maximum: 10", "maximum: 20", ""},
		{"required: [mode]", "", ""},
		{"How", "What", ""},
		{"sized", "reworded", ""},
		{"apps.example.com", "others.example.com", "apps.example.com: removed"},
		{"name: v1", "name: v2", "v1 is no longer served"},
		{"served: true", "served: false", "v1 is no longer served"},
		{"Namespaced", "Cluster", "scope changed"},
		{"kind: App", "kind: Application", "kind changed"},
		{"[ap]", "[]", "short name"},
		{"{status: {}}", "{}", "status subresource"},
		{"{jsonPath: .mode}", "", "field selector"},
		{"tags:", "names:", "App v1 .tags: removed"},
		{", Observe]", "]", `.mode: lost the value "Observe"`},
		{"maxLength: 63", "enum: [a]", ".tags[]: has become an enum"},
		{"type: integer", "type: string", ".size: changed"},
		{"type: boolean", "type: string", ".labels.*: changed"},
		{"default: Apply", "default: Observe", ".mode: changed"},
		{"minimum: 1", "minimum: 1, default: 1", ".size: changed"},
		{"[mode]", "[mode, size]", `now requires "size"`},
		{"has(self.size)", "has(self.tags)", "new rule"},
		{"has(self.size)", `"!has(self.tags) || false"`, "new rule"},
		{"has(self.size)", `"!has(self.added) || true ? false : true"`, "new rule"},
		{"has(self.size)", `"!has(self.added) || false"`, ""},
		{"minimum: 1", "minimum: 2", ".size: minimum"},
		{"maxLength: 63", "maxLength: 62", ".tags[]: maximum"},
		{"type: array", "type: array, maxItems: 5", ".tags: maximum"},
		{"maxLength: 63", "pattern: a+", "pattern changed"},
		{"type: array", "type: array, x-kubernetes-list-type: set", ".tags: changed"},
	})
}

// helpOfBoth returns the flags that are parsed from real help: that of a cobra command, and that of a flag.FlagSet.
func helpOfBoth(define func(*flag.FlagSet)) commandFlags {
	var plain strings.Builder
	set := flag.NewFlagSet("daemon", flag.ContinueOnError)
	define(set)
	set.SetOutput(&plain)
	set.Usage()
	cmd := &cobra.Command{Use: "cli", Run: func(*cobra.Command, []string) {}}
	cmd.Flags().AddGoFlagSet(set)
	both := commandFlags{}
	both["daemon"], _ = parseHelp(plain.String())
	both["cli"], _ = parseHelp(cmd.UsageString())
	return both
}

func TestFlagBreaksAreFound(t *testing.T) {
	released := helpOfBoth(func(f *flag.FlagSet) { f.Duration("wait", time.Second, "how long") })
	for _, c := range []struct {
		change, want string
		define       func(*flag.FlagSet)
	}{
		{"reworded and added", "", func(f *flag.FlagSet) { f.Duration("wait", time.Second, "the `time`"); f.Bool("added", true, "") }},
		{"renamed", "--wait: removed", func(f *flag.FlagSet) { f.Duration("timeout", time.Second, "how long") }},
		{"made a switch", "takes a value", func(f *flag.FlagSet) { f.Bool("wait", false, "whether to wait") }},
		{"new default", "from [1s] to [2s]", func(f *flag.FlagSet) { f.Duration("wait", 2*time.Second, "how long") }},
	} {
		for command, flags := range helpOfBoth(c.define) {
			wantBreak(t, command+" "+c.change, flagBreaks(commandFlags{command: released[command]}, commandFlags{command: flags}), c.want)
		}
	}
	wantBreak(t, "no command", flagBreaks(released, commandFlags{"cli": released["cli"]}), "daemon: removed")

	root := &cobra.Command{Use: "cli"}
	root.AddCommand(&cobra.Command{Use: "join", Run: func(*cobra.Command, []string) {}})
	root.Flags().DurationP("wait", "w", time.Second, "how long")
	flags, subcommands := parseHelp(root.UsageString())
	if len(subcommands) != 1 || subcommands[0] != "join" {
		t.Errorf("the subcommands are %q", subcommands)
	}
	wantBreak(t, "no shorthand", flagBreaks(commandFlags{"cli": flags}, released), "lost the shorthand -w")
}
