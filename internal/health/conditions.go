package health

import (
	"cmp"

	"pennant.dev/pennant/api/v1alpha1"
)

// judgeByConditions serves every kind without a rule of its own. It adds the
// conditions of custom job kinds, which kstatus does not know.
func judgeByConditions(o object, v Verdict) Verdict {
	switch {
	case o.is("Failed"):
		return failed(o.explain("Failed"))
	case o.is("Stalled"):
		return failed(o.explain("Stalled"))
	case o.is("Reconciling"):
		return progressing(o.explain("Reconciling"))
	case o.is("Succeeded"):
		return healthy(o.explain("Succeeded"))
	case o.is("Complete"):
		return healthy(o.explain("Complete"))
	case o.is("Ready"):
		// Before Running: what is running and ready is a service, and never finishes.
		return healthy(o.explain("Ready"))
	case o.is("Running"):
		return progressing(o.explain("Running"))
	case v.Health == v1alpha1.HealthHealthy:
		return exists
	default:
		return Verdict{v.Health, cmp.Or(v.Message, o.condition("Ready").Reason, "Not ready")}
	}
}

func judgeClaim(o object, v Verdict) Verdict {
	return Verdict{v.Health, cmp.Or(o.text(".status.phase"), "Pending")}
}

func judgeDefinition(_ object, v Verdict) Verdict {
	if v.Health == v1alpha1.HealthHealthy {
		return healthy("Established")
	}
	return v
}
