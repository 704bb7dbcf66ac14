package tally

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/kube/expr"
)

// The limits of SummaryResult's schema.
const (
	maxKeyBytes     = 253
	MaxMessageBytes = 2048
)

// TimeLimit keeps one Projection's expressions from holding up the others.
const TimeLimit = 10 * time.Second

// Why a summary has no value.
var (
	ErrTooLong  = errors.New("the summaries take too long: simplify them, or mirror fewer objects")
	ErrOverflow = errors.New("the sum is too large")
)

// Formulas are the compiled expressions of one summary.
type Formulas struct {
	// ID is the same for summaries that compute the same.
	ID             string
	Op             v1alpha1.SummaryOp
	value, groupBy *expr.Formula
	// groupMayReadHealth is false if an object stays in its group when it turns Unknown.
	groupMayReadHealth bool
}

// Compile compiles a summary.
func Compile(spec v1alpha1.Summary) (f Formulas, err error) {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", []string{string(spec.Op), spec.Value, spec.GroupBy}))
	f = Formulas{ID: fmt.Sprintf("%x", digest[:6]), Op: spec.Op, groupMayReadHealth: strings.Contains(spec.GroupBy, "health")}
	if f.value, err = expr.OverProjected.Compile(cmp.Or(spec.Value, "true")); err == nil && spec.GroupBy != "" {
		f.groupBy, err = expr.OverProjected.Compile(spec.GroupBy)
	}
	return f, err
}

// Grouped reports whether the summary has a groupBy.
func (f Formulas) Grouped() bool { return f.groupBy != nil }

// Combine applies the summary's operation to two numbers, each of which may be a result of it.
func (f Formulas) Combine(a, b float64) float64 {
	switch f.Op {
	case v1alpha1.SummaryMin:
		return min(a, b)
	case v1alpha1.SummaryMax:
		return max(a, b)
	}
	return a + b
}

// Number evaluates value. counts is false for an object that is left out.
func (f Formulas) Number(v *Variables) (number float64, counts bool, err error) {
	value, err := f.value.Eval(v.all)
	if value == nil {
		return 0, false, err
	}
	if f.Op == v1alpha1.SummaryCount {
		if holds, isBool := value.(bool); isBool {
			return 1, holds, nil
		}
		return 0, false, errors.New("for Count it must give true or false")
	}
	switch value := value.(type) {
	case int64:
		return float64(value), true, nil
	case uint64:
		return float64(value), true, nil
	case float64:
		return value, true, nil
	}
	return 0, false, errors.New("it must give a number")
}

// Key evaluates groupBy. The key is empty if there is none, or it fails.
func (f Formulas) Key(v *Variables) (string, error) {
	if f.groupBy == nil {
		return "", nil
	}
	switch key, err := f.groupBy.Eval(v.all); key.(type) {
	case nil:
		return "", err
	case []any, map[string]any:
		return "", errors.New("it must give a string, a number or a bool")
	default:
		return text.Line(strings.ToValidUTF8(fmt.Sprint(key), "?"), maxKeyBytes), nil
	}
}

// SilentKey evaluates groupBy for all the objects of a silent cluster at once. It fails if the key
// depends on the object.
func (f Formulas) SilentKey(cluster map[string]any) (string, error) {
	return f.Key(&Variables{all: map[string]any{"cluster": cluster, "health": string(v1alpha1.HealthUnknown)}})
}

// Variables are what expressions read of one object. They are reused, as a Projection may have very
// many objects. The zero value is ready.
type Variables struct {
	all, fields map[string]any
	object      map[string]string
}

// Bind sets the variables. fields is a JSON object, or empty.
func (v *Variables) Bind(cluster map[string]any, object v1alpha1.ObjectReference, health v1alpha1.Health, fields []byte) {
	if v.all == nil {
		v.all, v.object = map[string]any{}, map[string]string{}
	}
	clear(v.fields)
	if len(fields) > 0 {
		_ = kjson.Unmarshal(fields, &v.fields) // The gateway and the schema take only an object.
	}
	v.object["apiVersion"], v.object["kind"], v.object["namespace"], v.object["name"] = object.APIVersion, object.Kind, object.Namespace, object.Name
	v.all["cluster"], v.all["fields"], v.all["health"], v.all["object"] = cluster, v.fields, string(health), v.object
}

// ClusterVariable returns what summaries read as cluster.
func ClusterVariable(spoke *v1alpha1.SpokeCluster) map[string]any {
	// Unreadable values count as none. Placements report that error.
	known, _ := expr.ClusterOf(spoke)
	return map[string]any{"name": spoke.Name, "labels": spoke.Labels, "values": known.Values, "properties": known.Properties}
}

// DescribeFailure says why an expression, value or groupBy, failed for an object.
func DescribeFailure(expression string, object v1alpha1.ObjectReference, cluster, cause string) string {
	return text.Line(fmt.Sprintf("%s, for %s on %s: %s", expression, object, cluster, cause), MaxMessageBytes)
}

// DescribeFieldError says which object has a FieldError.
func DescribeFieldError(object v1alpha1.ObjectReference, cluster, cause string) string {
	return fmt.Sprintf("%s: %s %s: %s", cluster, object.Kind, path.Join(object.Namespace, object.Name), cause)
}
