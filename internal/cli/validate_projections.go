package cli

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"

	"pennant.dev/pennant/api/v1alpha1"
	"pennant.dev/pennant/internal/expr"
	"pennant.dev/pennant/internal/selection"
)

// validateProjections records the faults for which the hub would stall a Projection.
func (p *preview) validateProjections() {
	for _, object := range p.contents.Objects {
		if object.Content.GetKind() != "Projection" {
			continue
		}
		var projection v1alpha1.Projection
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Content.Object, &projection)
		if err == nil {
			err = selection.CheckProjection(&projection)
		}
		if err == nil {
			continue
		}
		var field string
		if inField, ok := errors.AsType[*expr.FieldError](err); ok {
			field = inField.Field
		}
		p.faults = append(p.faults, fmt.Errorf("%s: Projection %s: %w", object.PlaceOf(p.source, field), projection.Name, err))
	}
}
