package notify

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/base/text"
	"pennant.dev/pennant/internal/delivery/rollout"
)

const (
	maxCauseBytes  = 1024
	namesInMessage = 5
)

// ReasonGone ends the incidents of a Placement that the Notification no longer follows.
const ReasonGone = "Gone"

func cause(said string) string { return text.Line(said, maxCauseBytes) }

// incident names a lasting state. With the UID, one hub cannot resolve the incident of another that shares its receiver.
func (d *decider) incident(of v1alpha1.Announced, event v1alpha1.NotificationEvent) string {
	return strings.Join([]string{"pennant", d.in.Notification.Namespace, of.Name, of.UID, strings.ToLower(string(event))}, "/")
}

// about returns a message with what the Placement's status says now.
func (d *decider) about(p placement, event v1alpha1.NotificationEvent) v1alpha1.NotificationMessage {
	message := v1alpha1.NotificationMessage{
		Placement: p.Name, Reason: text.Line(p.state.Reason, 128), Cause: cause(p.state.Message), Clusters: new(p.Status.Clusters),
		Release: p.Status.Release, Revision: p.Status.LastAttemptedRevision, Command: p.command("status"),
	}
	identity := v1alpha1.Announced{Name: p.Name, UID: p.uid}
	switch event {
	case v1alpha1.EventFailed, v1alpha1.EventRecovered:
		message.Incident = d.incident(identity, v1alpha1.EventFailed)
	case v1alpha1.EventApprovalNeeded:
		message.Incident = d.incident(identity, event)
		if gate := p.Status.PendingApproval; gate != nil {
			// With the digest, a message that is read late approves no later change.
			message.Command = p.command("approve") + " --plan " + gate.PlanDigest
			if prune := p.Status.Prune; gate.Gate == v1alpha1.GatePrune && prune != nil {
				message.Reason, message.Cause = rollout.ReasonAwaitingApproval, cause("The change needs approval: "+prune.Cause)
			} else if message.Reason != rollout.ReasonAwaitingApproval {
				message.Reason, message.Cause = rollout.ReasonAwaitingApproval, cause("The gate "+gate.Gate+" needs approval")
			}
		}
	case v1alpha1.EventDrifted:
		message.Incident, message.Reason = d.incident(identity, event), v1alpha1.ReasonDrifted
		if drift := meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionDrifted); drift != nil {
			message.Cause = cause(drift.Message)
		}
	}
	if event == v1alpha1.EventRecovered || event == v1alpha1.EventCompleted || event == v1alpha1.EventRolledBack {
		message.Command = p.command("history")
	}
	return message
}

func (p placement) command(verb string) string {
	return fmt.Sprintf("pennant %s %s -n %s", verb, p.Name, p.Namespace)
}

// Open returns a message for each incident that the Notification's status has open, with what is known of it now.
func Open(in Inputs) (open []v1alpha1.NotificationMessage) {
	d := &decider{in: in, spec: &in.Notification.Spec}
	status := &in.Notification.Status
	byName, placements := map[string]placement{}, []placement(nil)
	for _, p := range in.Placements {
		byName[p.Name] = read(p)
		placements = append(placements, byName[p.Name])
	}
	slices.SortFunc(placements, func(a, b placement) int { return strings.Compare(a.Name, b.Name) })
	add := func(event v1alpha1.NotificationEvent, message v1alpha1.NotificationMessage) {
		if d.spec.Wants(event) {
			message.Event, message.Time = event, metav1.NewTime(in.Now)
			open = append(open, message)
		}
	}
	for _, told := range status.Placements {
		p, selected := byName[told.Name]
		if !selected || p.uid != told.UID {
			continue
		}
		for _, event := range openEvents(told) {
			message := d.about(p, event)
			if failures := p.failures(); event == v1alpha1.EventFailed && len(failures) > 0 {
				message = d.aboutFailure(p, failures[0])
			}
			add(event, message)
		}
	}
	if len(status.Offline) > 0 {
		add(v1alpha1.EventClusterOffline, d.aboutOffline(placements, status.Offline))
	}
	return open
}
