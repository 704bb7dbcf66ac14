// Command reference writes the API and command-line references to docs/reference.
package main

import (
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
)

func main() {
	for name, write := range map[string]func(io.Writer) error{"api.md": writeAPI, "cli.md": writeCommands} {
		var page strings.Builder
		page.WriteString("<!-- Written by `make generate`. -->\n\n")
		if err := write(&page); err != nil {
			log.Fatalf("%s: %v", name, err)
		}
		if err := os.WriteFile(filepath.Join("docs", "reference", name), []byte(page.String()), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// cell makes prose safe inside a Markdown table.
func cell(prose string) string {
	return strings.NewReplacer("|", `\|`, "<", "&lt;", "*", `\*`).Replace(strings.Join(strings.Fields(prose), " "))
}

// code is cell for a literal value.
func code(value string) string { return "`" + strings.ReplaceAll(value, "|", `\|`) + "`" }
