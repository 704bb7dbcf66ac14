// Package version says which build of Pennant this is.
package version

import "runtime/debug"

// Version is stamped by the Makefile.
var Version string

// String returns the stamped version, the module's version, or "dev".
func String() string {
	if Version != "" {
		return Version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
