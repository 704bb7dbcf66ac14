package replicatedresource_test

import (
	"fmt"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestTheHubMayImpersonateOnlyTheFleetsServiceAccounts(t *testing.T) {
	t.Parallel()
	asHub, err := client.New(hubRights, client.Options{Scheme: scheme})
	must(t, err)
	for request, allowed := range map[authorizationv1.ResourceAttributes]bool{
		{Verb: "impersonate", Resource: "serviceaccounts", Namespace: "fleet"}:       true,
		{Verb: "impersonate", Resource: "serviceaccounts", Namespace: "kube-system"}: false,
		{Verb: "impersonate", Resource: "users"}:                                     false,
		{Verb: "impersonate", Resource: "groups"}:                                    false,
		{Verb: "create", Resource: "configmaps", Namespace: "cluster-a"}:             false,
		{Verb: "delete", Resource: "namespaces"}:                                     false,
	} {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &request}}
		if must(t, asHub.Create(t.Context(), review)); review.Status.Allowed != allowed {
			t.Errorf("%+v: allowed is %v", request, review.Status.Allowed)
		}
	}
}

func TestMissingRightsAreNamedAndHeal(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "a", "b")
	f.grant("a", allVerbs)
	f.replicate(ownClusters, configMap)
	f.awaitReason("Forbidden", "1 of 2", "ServiceAccount fleet/ID may not list configmaps in namespace cluster-ID-b")
	f.awaitCopies("a/copy=a")
	f.grant("b", "get, list, watch")
	f.awaitReason("Forbidden", "ServiceAccount fleet/ID may not create configmaps in namespace cluster-ID-b")
	f.grant("b", "get, list, watch, create")
	f.awaitReason("Replicated", "2 clusters")
	f.cluster("b", "value: b")
	f.awaitReason("Forbidden", "may not delete configmaps in namespace cluster-ID-b")
	f.grant("b", allVerbs)
	f.awaitCopies("a/copy=a")
	f.awaitReason("Replicated", "1 cluster")
}

func TestBindingsOfADeletedServiceAccountAreNotUsed(t *testing.T) {
	t.Parallel()
	const account = "{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: fleet, name: ID}}"
	f := newFixture(t, "a")
	f.grant("", allVerbs)
	f.remove(f.apply(account))
	f.replicate(ownClusters, configMap)
	f.awaitReason("ServiceAccountNotFound", "fleet/ID")
	f.awaitCopies()
	created := f.apply(account)
	f.awaitReason("Replicated")

	f.remove(created)
	f.deleteParent()
	f.awaitLeft("ConfigMap", "ServiceAccount fleet/ID does not exist")
	f.awaitCopies("a/copy=a")
}

func TestDeletionRemovesWhatItMayAndSaysWhatIsLeft(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "a", "b")
	f.grant("a", allVerbs)
	binding := f.grant("b", allVerbs)
	f.replicate(ownClusters, configMap)
	f.awaitReason("Replicated")
	f.remove(binding)
	f.await("the authorizer to notice", func() error {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:fleet:" + f.id,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "patch", Resource: "configmaps", Namespace: f.namespace("b")},
		}}
		if must(t, admin.Create(t.Context(), review)); review.Status.Allowed {
			return fmt.Errorf("it says %s", review.Status.Reason)
		}
		return nil
	})
	f.cluster("b", "test: ID, value: changed")
	f.awaitReason("Forbidden")
	f.deleteParent()
	f.awaitLeft("copies of ConfigMap in cluster-ID-b are left", "may not list")
	f.awaitCopies("b/copy=b")
}

func TestOtherNamespacesReachNoCluster(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	tenants := f.apply(strings.Replace(parent("clusters: {all: true}", configMap), "namespace: fleet", "namespace: default", 1))
	f.await("a refusal", func() error {
		must(t, admin.Get(t.Context(), client.ObjectKeyFromObject(tenants), tenants))
		return mentions(fmt.Sprint(tenants.Object["status"]), "NotGranted")
	})
	f.remove(tenants)
	f.awaitGone(tenants)
}
