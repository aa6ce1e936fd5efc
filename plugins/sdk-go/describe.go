package pintle

import (
	"encoding/json"
	"reflect"
	"slices"
)

// Describe follows wit/describe.schema.json.
func (e exports) Describe() []byte {
	p, crds := e.plugin, e.plugin.crds()
	resources := func(objects ...Object) (all []resource) {
		for _, object := range objects {
			if found := p.resourceOf(object, crds); !slices.Contains(all, found) {
				all = append(all, found)
			}
		}
		return all
	}
	var controllers, access []map[string]any
	for _, controller := range p.Controllers {
		it := controller.declare()
		controllers = append(controllers, withoutZeros(map[string]any{
			"name": it.name, "parent": p.resourceOf(it.parent, crds), "guest": it.guest, "partial": it.partial,
			"selector": it.selector, "optIn": it.optIn, "finalizer": it.finalizer, "when": it.when,
		}))
	}
	for _, it := range p.access() {
		access = append(access, withoutZeros(map[string]any{
			"kind": p.resourceOf(it.To, crds), "verbs": it.Verbs, "anyNamespace": it.AnyNamespace,
			"controlledBy": resources(it.ControlledBy...), "selector": it.selector, "when": it.When,
		}))
	}
	var hubs []Object
	for _, conversion := range p.Conversions {
		hubs = append(hubs, conversion.hub)
	}
	description := withoutZeros(map[string]any{
		"controllers": controllers, "access": access, "grants": p.Grants, "requests": p.Requests,
		"conversions": resources(hubs...), "gauges": p.Gauges, "serverVersion": p.ReadsServerVersion,
		"formerManagers": p.FormerManagers,
	})
	description["name"], description["version"] = p.Name, p.Version
	if it := p.FormerOperator; it != nil {
		description["formerOperator"] = withoutZeros(map[string]any{
			"name": it.Name, "images": it.Images, "selector": it.Selector,
			"keepsRunning": it.KeepsRunning, "otherKinds": resources(it.OtherKinds...),
		})
	}
	if p.Config != nil {
		description["configSchema"] = schemaOf(reflect.TypeOf(p.Config), nil)
	}
	return marshal(description)
}

func withoutZeros(members map[string]any) map[string]any {
	for name, member := range members {
		if reflect.ValueOf(member).IsZero() {
			delete(members, name)
		}
	}
	return members
}

// marshal panics for a value that JSON cannot hold, such as a channel or NaN.
func marshal(value any) []byte {
	return must(json.Marshal(value))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
