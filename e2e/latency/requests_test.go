package latency

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"testing"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// counter counts the requests that one namespace's ServiceAccounts make to the
// spoke. The API server does so for each FlowSchema, so no proxy slows them.
type counter struct {
	spoke     *cluster
	namespace string
}

func (r *rig) countRequests(t testing.TB, namespace string) counter {
	const everything = "*"
	all := []string{everything}
	for i, verbs := range [][]string{{"create", "update", "patch", "delete", "deletecollection"}, all} {
		schema := &flowcontrolv1.FlowSchema{
			ObjectMeta: metav1.ObjectMeta{Name: namespace + []string{"-writes", "-reads"}[i]},
			// But for their subjects, they are the built-in schema service-accounts.
			Spec: flowcontrolv1.FlowSchemaSpec{
				MatchingPrecedence:         int32(8000 + i),
				PriorityLevelConfiguration: flowcontrolv1.PriorityLevelConfigurationReference{Name: "workload-low"},
				DistinguisherMethod:        &flowcontrolv1.FlowDistinguisherMethod{Type: flowcontrolv1.FlowDistinguisherMethodByUserType},
				Rules: []flowcontrolv1.PolicyRulesWithSubjects{{
					Subjects: []flowcontrolv1.Subject{{
						Kind: flowcontrolv1.SubjectKindServiceAccount, ServiceAccount: &flowcontrolv1.ServiceAccountSubject{Namespace: namespace, Name: everything},
					}},
					ResourceRules:    []flowcontrolv1.ResourcePolicyRule{{Verbs: verbs, APIGroups: all, Resources: all, Namespaces: all, ClusterScope: true}},
					NonResourceRules: []flowcontrolv1.NonResourcePolicyRule{{Verbs: verbs, NonResourceURLs: all}},
				}},
			},
		}
		check(t, r.spoke.Create(t.Context(), schema))
		r.await(t, "FlowSchema "+schema.Name, func(ctx context.Context) error {
			if err := r.spoke.Get(ctx, client.ObjectKeyFromObject(schema), schema); err != nil || len(schema.Status.Conditions) > 0 {
				return err
			}
			return errors.New("it is not in use yet")
		})
	}
	return counter{r.spoke, namespace}
}

// requests returns the totals so far. A dry run counts as a write.
func (c counter) requests(t testing.TB) (all, writes float64) {
	t.Helper()
	server, err := discovery.NewDiscoveryClientForConfig(c.spoke.config)
	check(t, err)
	metrics, err := server.RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
	check(t, err)
	line := regexp.MustCompile(`apiserver_flowcontrol_dispatched_requests_total\{flow_schema="` + c.namespace + `-(reads|writes)".*\} (\S+)`)
	for _, match := range line.FindAllStringSubmatch(string(metrics), -1) {
		count, err := strconv.ParseFloat(match[2], 64)
		check(t, err)
		if all += count; match[1] == "writes" {
			writes += count
		}
	}
	if writes == 0 {
		t.Fatalf("the API server has counted no write from the namespace %s", c.namespace)
	}
	return all, writes
}
