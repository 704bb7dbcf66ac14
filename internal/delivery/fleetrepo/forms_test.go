package fleetrepo

import (
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
)

func TestEveryPatternThatUsersMeetHasWords(t *testing.T) {
	unused := map[string]bool{}
	for pattern := range patternWords {
		unused[pattern] = true
	}
	for name, kind := range kinds {
		v, err := kind.validators()
		if err != nil {
			t.Fatal(err)
		}
		visitor := schema.Visitor{Structural: func(s *schema.Structural) bool {
			if s.ValueValidation != nil && s.ValueValidation.Pattern != "" {
				pattern := s.ValueValidation.Pattern
				if delete(unused, pattern); patternWords[pattern] == "" {
					t.Errorf("%s has the pattern %s: add it to patternWords", name, pattern)
				}
			}
			return false
		}}
		visitor.Visit(new(v.structural.Properties["spec"]))
	}
	if len(unused) > 0 {
		t.Errorf("no kind has the patterns %v", unused)
	}
}
