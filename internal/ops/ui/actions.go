package ui

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/ops/steer"
	"pennant.dev/pennant/internal/ops/ui/pages"
	"pennant.dev/pennant/internal/ops/ui/screen"
)

// actionTimeout is how long an action waits for the hub and the agents, as in the commands.
const actionTimeout = 30 * time.Second

var actionTypes = map[string]v1alpha1.ActionType{
	"approve": v1alpha1.ActionApprove, "rollback": v1alpha1.ActionRollback, "retry": v1alpha1.ActionRetry,
	"skip": v1alpha1.ActionSkip, "suspend": v1alpha1.ActionSuspend, "resume": v1alpha1.ActionResume,
}

// requestOf reads an action from the path, the query and the form.
func requestOf(v *visit) (request steer.Request, err error) {
	if err := v.ParseForm(); err != nil {
		return request, err
	}
	request = steer.Request{
		Type: actionTypes[v.PathValue("action")], Cluster: v.Form.Get("cluster"), Stage: v.Form.Get("stage"), PlanDigest: v.Form.Get("plan"),
		Hold: v.PostForm.Has("hold"), NoRepair: v.PostForm.Has("no-repair"), Window: v.Form.Has("window"),
	}
	if to := v.Form.Get("to"); to != "" {
		if request.To, err = strconv.ParseInt(to, 10, 64); err != nil || request.To < 1 {
			return request, errors.New(`"to" must be the number of a Release`)
		}
	}
	switch {
	case request.Type == "":
		return request, errors.New("there is no such action")
	case request.Type == v1alpha1.ActionApprove && (v.Method != http.MethodPost || request.PlanDigest == ""):
		return request, errors.New("approve on the Placement's screen, beside the diff")
	}
	return request, nil
}

// steerPlacement reads the Placement anew, as the user: the View's copy may lag, and lacks some fields.
func (s *Server) steerPlacement(v *visit) page {
	request, err := requestOf(v)
	if err != nil {
		return notice(http.StatusBadRequest, "This cannot be done", err.Error(), "/placements", "Go to the Placements")
	}
	ctx, cancel := context.WithTimeout(v.Context(), actionTimeout)
	defer cancel()
	key := client.ObjectKey{Namespace: v.PathValue("namespace"), Name: v.PathValue("name")}
	c := pages.Confirmation{Subject: pages.Subject{Path: screen.PlacementPath(key.Namespace, key.Name), Namespace: key.Namespace, Name: key.Name}, Request: request}
	var p v1alpha1.Placement
	err = v.viewer.Hub.Get(ctx, key, &p)
	if err == nil && request.Type != v1alpha1.ActionApprove {
		c.Clusters, err = steer.Affected(ctx, v.viewer.Hub, &p, request)
	}
	if err != nil {
		return outcome(c, steer.Result{}, err)
	}
	version := fmt.Sprint(p.UID, p.Status.Release)
	if request.Window && p.Status.Window != nil { // A deletion makes no Release.
		version += p.Status.Window.PlanDigest
	}
	return s.confirm(ctx, v, c, version, func(steerer steer.Steerer) (steer.Result, error) {
		return steerer.Do(ctx, &p, request)
	})
}

func (s *Server) steerCluster(v *visit) page {
	request, err := requestOf(v)
	if err == nil && request.Type != v1alpha1.ActionSuspend && request.Type != v1alpha1.ActionResume {
		err = errors.New("a cluster can only be suspended or resumed")
	}
	if err != nil {
		return notice(http.StatusBadRequest, "This cannot be done", err.Error(), "/", "Go to the fleet")
	}
	ctx, cancel := context.WithTimeout(v.Context(), actionTimeout)
	defer cancel()
	name := v.PathValue("name")
	c := pages.Confirmation{Subject: pages.Subject{Path: screen.ClusterPath(name), Name: name}, Request: request, Clusters: []string{name}}
	var cluster v1alpha1.SpokeCluster
	if err := v.viewer.Hub.Get(ctx, client.ObjectKey{Name: name}, &cluster); err != nil {
		return outcome(c, steer.Result{}, err)
	}
	return s.confirm(ctx, v, c, string(cluster.UID), func(steerer steer.Steerer) (steer.Result, error) {
		if request.Type == v1alpha1.ActionSuspend {
			return steerer.SuspendCluster(ctx, &cluster, request.NoRepair)
		}
		return steerer.ResumeCluster(ctx, &cluster)
	})
}

// confirm asks for a reason, and acts once it has one. It asks again if the object's version, or the clusters that
// would change, are not those that the user saw. An approval names its plan instead, and needs no reason.
func (s *Server) confirm(ctx context.Context, v *visit, c pages.Confirmation, version string, act func(steer.Steerer) (steer.Result, error)) page {
	c.Seen, c.Reason = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, version, c.Clusters))), strings.TrimSpace(v.PostForm.Get("reason"))
	approval, status := c.Request.Type == v1alpha1.ActionApprove, http.StatusOK
	tooLong := fmt.Errorf("the reason may have at most %d bytes", steer.MaxReasonBytes)
	switch {
	case v.Method != http.MethodPost:
	case len(c.Reason) > steer.MaxReasonBytes && approval:
		return outcome(c, steer.Result{}, tooLong)
	case len(c.Reason) > steer.MaxReasonBytes:
		status, c.Objection = http.StatusBadRequest, "Nothing was done: "+tooLong.Error()+"."
	case c.Reason == "" && !approval:
		status, c.Objection = http.StatusBadRequest, "Nothing was done: give a reason."
	case v.PostForm.Get("seen") != c.Seen && !approval:
		status, c.Objection = http.StatusConflict, "Nothing was done: this now affects other clusters, or a newer change. Check it, and confirm again."
	default:
		result, err := act(steer.Steerer{Hub: v.viewer.Hub, User: v.view.User, Reason: c.Reason})
		s.options.Log.InfoContext(ctx, "Steered", "user", v.view.User, "action", c.Request.Type, "object", c.Path, "done", err == nil)
		return outcome(c, result, err)
	}
	result := pageOf("", pages.Verb(c.Request)+": "+c.Name, pages.Confirm(c))
	result.status = status
	return result
}

func outcome(c pages.Confirmation, result steer.Result, err error) page {
	p := pageOf("", pages.Verb(c.Request)+": "+c.Name, pages.Outcome(c.Subject, c.Request, result, err))
	if apierrors.IsForbidden(err) {
		p.status = http.StatusForbidden
	} else if err != nil {
		p.status = http.StatusConflict
	}
	return p
}
