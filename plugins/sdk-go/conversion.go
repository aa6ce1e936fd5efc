package pintle

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pintle.dev/pintle/internal/contract"
	"pintle.dev/pintle/internal/fields"
)

// Conversion is made by [Convert].
type Conversion struct {
	spoke, hub     Object
	toHub, fromHub func(text []byte) (any, error)
}

// Convert serves one more version of a kind. The hub is the version that the plugin works with, and the
// one that is stored. The functions have the shape of kubebuilder's two methods:
//
//	pintle.Convert((*v1.CronJob).ConvertTo, (*v1.CronJob).ConvertFrom)
//
// The way there and back must lose nothing, so keep in an annotation what one version has no field for.
// The destination starts with a copy of the source's metadata, in which only labels and annotations may
// change. A field that the source's type lacks stays where it is.
func Convert[Spoke, Hub Object](convertTo, convertFrom func(Spoke, Hub) error) Conversion {
	return Conversion{
		spoke: empty[Spoke](),
		hub:   empty[Hub](),
		toHub: func(text []byte) (any, error) { return convert(text, convertTo) },
		fromHub: func(text []byte) (any, error) {
			return convert(text, func(hub Hub, spoke Spoke) error { return convertFrom(spoke, hub) })
		},
	}
}

func convert[From, To Object](text []byte, function func(From, To) error) (any, error) {
	from, to := empty[From](), empty[To]()
	if _, err := fields.Decode(text, from); err != nil {
		return nil, err
	}
	original, before := must(fields.Parse(text)), must(fields.Tree(from))
	must(fields.Decode(marshal(map[string]any{"metadata": original.(map[string]any)["metadata"]}), to))
	if err := function(from, to); err != nil {
		return nil, err
	}
	return fields.Rebase(original, before, must(fields.Tree(to))), nil
}

func (e exports) Convert(text []byte, apiVersion string) ([]byte, error) {
	var head metav1.PartialObjectMetadata
	if _, err := fields.Decode(text, &head); err != nil {
		return nil, err
	}
	from := contract.Kind{APIVersion: head.APIVersion, Kind: head.Kind}
	converted, err := e.plugin.convert(text, from, contract.Kind{APIVersion: apiVersion, Kind: head.Kind})
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", head.Kind, head.Name, err)
	}
	return converted, nil
}

// convert goes from a spoke to its hub, and from there to another spoke.
func (p *Plugin) convert(text []byte, from, to contract.Kind) ([]byte, error) {
	if from == to {
		return text, nil
	}
	for _, conversion := range p.Conversions {
		step, next := conversion.toHub, p.kindOf(conversion.hub)
		switch spoke := p.kindOf(conversion.spoke); {
		case next == from && spoke == to:
			step, next = conversion.fromHub, spoke
		case spoke != from:
			continue
		}
		converted, err := step(text)
		if err != nil {
			return nil, err
		}
		members := converted.(map[string]any)
		members["apiVersion"], members["kind"] = next.APIVersion, next.Kind
		return p.convert(marshal(members), next, to)
	}
	return nil, fmt.Errorf("the plugin does not convert %s to %s", from.APIVersion, to.APIVersion)
}
