package formats

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/plan"
	"pennant.dev/pennant/internal/delivery/publish"
	"pennant.dev/pennant/internal/hub/store"
	"pennant.dev/pennant/internal/protocol/bundle"
	"pennant.dev/pennant/renderer"
)

func open(t *testing.T, name string) bundle.Statement {
	t.Helper()
	statement, err := verifier(t).Open(string(read(t, "envelopes/"+name+".json")))
	check(t, err)
	return statement
}

// statements are those of the envelopes, but for their layers and fallback.
var statements = map[string]bundle.Statement{
	"apply-all-fields": {
		Sequence: 1, Action: bundle.Apply, Revision: "main@sha1:1", ContentID: "content-1", Objects: 2, DefaultNamespace: "web",
		ServiceAccount: v1alpha1.ServiceAccountReference{Namespace: "web", Name: "deployer"}, Mode: v1alpha1.ModeApplyOnChange, RefuseAdoption: true,
		HealthChecks: []v1alpha1.HealthCheck{{APIVersion: "example.com/v1", Kind: "Widget", HealthRules: v1alpha1.HealthRules{Current: "true", InProgress: "false", Failed: "false"}}},
		Handovers:    []bundle.Handover{{To: "shop", Objects: []bundle.ObjectKey{{Group: "apps", Kind: "Deployment", Namespace: "web", Name: "cart"}}}, {To: "blog", Any: true}},
		SpareBefore:  1767225600,
		History:      bundle.History{Since: 1, Time: 1767225600000, Rollout: "rollout-1", Attempt: "attempt-1", Rejected: "content-0", Requested: true, EncryptedTo: "key-1"},
	},
	"apply":    {Sequence: 2, Action: bundle.Apply, Revision: "main@sha1:2", ContentID: "content-2", Objects: 2, DefaultNamespace: "web", History: bundle.History{Since: 2}},
	"withdraw": {Sequence: 3, Action: bundle.Withdraw, Revision: "main@sha1:3"},
	"orphan":   {Sequence: 4, Action: bundle.Orphan, Revision: "main@sha1:4", Mode: v1alpha1.ModeObserve},
	"no-repair": {
		Sequence: 3, Action: bundle.Apply, Revision: "main@sha1:2", ContentID: "content-2", Objects: 2, DefaultNamespace: "web",
		NoRepair: true, History: bundle.History{Since: 2},
	},
	"checks": {
		Sequence: 3, Action: bundle.Apply, Revision: "main@sha1:2", ContentID: "content-2", Objects: 2, DefaultNamespace: "web", History: bundle.History{Since: 2},
		Checks: &bundle.Checks{Since: 3, Time: 1767225600000, SoakMillis: 600000, Items: []bundle.Check{{
			Name: "errors", Pass: "result < 0.01", IntervalMillis: 30000, FailureLimit: 1,
			Prometheus: v1alpha1.PrometheusQuery{Service: v1alpha1.ServicePort{Namespace: "monitoring", Name: "prometheus", Port: 9090}, Query: "error_ratio"},
		}}},
	},
	"rollback": {
		Sequence: 6, Action: bundle.Apply, Revision: "main@sha1:2", ContentID: "content-2", Objects: 2, DefaultNamespace: "web",
		SpareBefore: 1767225600, History: bundle.History{Since: 6, Rejected: "content-5"},
	},
}

func TestAnEnvelopeOfEachActionSaysWhatItDid(t *testing.T) {
	signer, err := bundle.NewSigner(hubKeys(t).Signing)
	check(t, err)
	for name, want := range statements {
		got := open(t, name)
		want.Cluster, want.Placement, want.Layers, want.History.Fallback = cluster, placement, got.Layers, got.History.Fallback
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s is\n%+v, want\n%+v", name, got, want)
		}
		// An agent of that release refuses a field that it does not know.
		again, err := signer.Sign(got)
		if check(t, err); !bundle.SameStatement(again, string(read(t, "envelopes/"+name+".json"))) {
			t.Errorf("%s is now written differently: %s", name, again)
		}
	}
}

func TestEachStoreGivesItsLayersAndItsFallback(t *testing.T) {
	root := t.TempDir()
	check(t, os.CopyFS(root, os.DirFS(filepath.Join(v1, "store"))))
	dir, err := store.OpenDir(root)
	check(t, err)
	// The files are a registry's answers. The encrypted layer is in the form that replaces a damaged blob.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path, inRepository := strings.CutPrefix(r.URL.Path, "/v2/layers/"); inRepository {
			http.ServeFile(w, r, filepath.Join(v1, "registry", strings.ReplaceAll(path, ":", "-")))
		}
	}))
	defer server.Close()
	registry, err := store.OpenRegistry(t.Context(), store.Scheme+server.Listener.Addr().String()+"/layers", store.RegistryOptions{})
	check(t, err)

	for name, backend := range map[string]store.Backend{"folder": dir, "registry": registry} {
		t.Run(name, func(t *testing.T) {
			statement := open(t, "apply")
			objects, err := bundle.Unpack(t.Context(), statement, layersIn{backend}, agentKeys(t).Keyring())
			if check(t, err); string(bytes.Join(objects, nil)) != configMap+secret || statement.Layers[0].Encrypted || !statement.Layers[1].Encrypted {
				t.Errorf("the layers %v hold %s", statement.Layers, objects)
			}
			fallback, err := publish.NewBatch(backend).LoadFallback(statement.History.Fallback)
			if check(t, err); !reflect.DeepEqual(fallback, open(t, "apply-all-fields")) {
				t.Errorf("the fallback is %+v", fallback)
			}
			if stored, err := backend.List(t.Context()); err != nil || len(stored) != 3 {
				t.Errorf("it lists %v, %v", stored, err)
			}
		})
	}
}

// Were these IDs to change, an upgrade would roll all content out anew, and undo each rollback.
func TestContentAndKeysKeepTheirIDs(t *testing.T) {
	all := statements["apply-all-fields"]
	content := plan.Content{
		Shared: &renderer.ObjectSet{Digest: "shared"}, Own: []renderer.Object{{JSON: []byte(configMap)}}, DefaultNamespace: "web",
	}
	for want, policy := range map[string]plan.Policy{
		"73d3537ac5e051ba812cd692a0bcc6b7": {},
		"1a26f50c499c73c5edeaf2dc558fd1c3": {Mode: all.Mode, RefuseAdoption: true, HealthChecks: all.HealthChecks},
	} {
		content.Policy = policy
		if got, err := publish.ContentID(hubKeys(t).ContentKey, content, cluster.Name); err != nil || got != want {
			t.Errorf("the content ID is %s, %v; want %s", got, err, want)
		}
	}
	if got := publish.KeyID(open(t, "apply").Layers, object[v1alpha1.SpokeIdentity](t, "hub/identity.yaml").Spec); got != "6a87b1f91d5674b9" {
		t.Errorf("the key's ID is %s", got)
	}
}

func TestABundlesFallbackOpensAgainstItsEnvelope(t *testing.T) {
	got := bundle.FromDelta(string(read(t, "envelopes/fallback-delta.txt")), string(read(t, "envelopes/apply.json")), open(t, "apply").History.Fallback)
	if got != string(read(t, "envelopes/apply-all-fields.json")) {
		t.Errorf("the fallback is %q", got)
	}
}
