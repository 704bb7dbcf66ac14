package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
)

// installReal applies one third-party file to a cluster until the end of the test.
func installReal(t *testing.T, cluster, file string) {
	t.Helper()
	lend(t, cluster, realText(t, file))
}

func realText(t *testing.T, file string) string {
	t.Helper()
	root := os.Getenv("PENNANT_REAL_MANIFESTS")
	if root == "" {
		t.Skip("set PENNANT_REAL_MANIFESTS to a folder with " + file)
	}
	return readFile(t, filepath.Join(root, file))
}

// lend applies objects by hand until the end of the test, and returns the last.
// It waits for a kind whose CRD is new.
func lend(t *testing.T, cluster, format string, args ...any) (last *unstructured.Unstructured) {
	t.Helper()
	if len(args) > 0 {
		format = fmt.Sprintf(format, args...)
	}
	for _, object := range parseObjects(t, format) {
		if object.GetKind() == "" {
			continue
		}
		eventually(t, "applying "+object.GetName(), func() error {
			return api[cluster].Apply(t.Context(), client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("test"), client.ForceOwnership)
		})
		t.Cleanup(func() { _ = api[cluster].Delete(context.Background(), object, client.PropagationPolicy("Background")) })
		last = object
	}
	return last
}

func projectionYAML(name, spec string) string {
	return fmt.Sprintf("{apiVersion: pennant.dev/v1alpha1, kind: Projection, metadata: {name: %s, namespace: fleet}, spec: {%s}}", name, spec)
}

// awaitLines waits until kubectl prints exactly these lines on the hub, in any order.
func awaitLines(t *testing.T, args []string, want ...string) {
	t.Helper()
	slices.Sort(want)
	eventually(t, "kubectl "+strings.Join(args, " "), func() error {
		out, err := try(box.Kubectl(), args...)
		var got []string
		for line := range strings.Lines(out) {
			got = append(got, strings.Join(strings.Fields(line), " "))
		}
		if slices.Sort(got); err == nil && !slices.Equal(got, want) {
			err = fmt.Errorf("got %q, want %q", got, want)
		}
		return err
	})
}

// statusColumns lists a Projection's ProjectedStatuses.
func statusColumns(projection string, paths ...string) []string {
	return []string{"get", "projectedstatus", "-l", v1alpha1.LabelProjection + "=" + projection, "--no-headers", "-o", "custom-columns=X:" + strings.Join(paths, ",X:")}
}

func summaryOf(projection string) []string {
	return []string{"get", "projection", projection, "-o",
		`jsonpath={range .status.summary[*]}{.name}={.value} {.partial} {range .groups[*]}{.key}={.value} {end}{"\n"}{end}`}
}

// hubWrites counts the requests to change a resource that the hub's API server has seen.
func hubWrites(t *testing.T, resource string) (count int) {
	t.Helper()
	for line := range strings.Lines(kubectl(t, hub, "get", "--raw", "/metrics")) {
		isRead := slices.ContainsFunc([]string{"GET", "LIST", "WATCH"}, func(verb string) bool { return strings.Contains(line, `verb="`+verb+`"`) })
		if strings.HasPrefix(line, "apiserver_request_total{") && strings.Contains(line, `resource="`+resource+`"`) && !isRead {
			n, err := strconv.Atoi(strings.TrimSpace(line[strings.LastIndex(line, " "):]))
			check(t, err)
			count += n
		}
	}
	return count
}
