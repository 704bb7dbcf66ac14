package assignment

import (
	"context"
	"fmt"
	"strings"
	"unicode"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/delivery/selection"
	"pennant.dev/pennant/internal/hub/gitowned"
	"pennant.dev/pennant/internal/hub/index"
)

// Reaches returns a function that reports whether a Projection asks anything of a cluster. Unlike Of, it
// checks the Projection only once. Either may fail with an InvalidProjection.
func Reaches(ctx context.Context, reader client.Reader, projection *v1alpha1.Projection) (func(cluster string) (bool, error), error) {
	sets, err := gitowned.ClusterSets(ctx, reader)
	if err == nil {
		err = CheckRoom(ctx, reader, sets, projection)
	}
	if err != nil {
		return nil, err
	}
	reach, invalid := selection.CompileProjection(projection, sets)
	if invalid != nil {
		return nil, InvalidProjection{invalid}
	}
	return func(name string) (bool, error) {
		cluster, err := gitowned.Cluster(ctx, reader, name)
		if cluster == nil || err != nil {
			return false, err
		}
		delivered, err := index.Find[v1alpha1.Bundle](ctx, reader, client.ObjectKey{Namespace: projection.Namespace, Name: v1alpha1.BundleName(reach.Placement, name)})
		if err != nil {
			return false, err
		}
		included, slow := reach.Includes(cluster, delivered != nil)
		if slow != nil {
			return false, InvalidProjection{slow}
		}
		return included, nil
	}, nil
}

// IsVersionOf reports whether a version that a cluster was assigned is of a Projection's present spec.
func IsVersionOf(version string, projection *v1alpha1.Projection) bool {
	user, found := strings.CutPrefix(version, fmt.Sprintf("%s/%d", projection.UID, projection.Generation))
	return found && (user == "" || !unicode.IsDigit(rune(user[0])))
}
