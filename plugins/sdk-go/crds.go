package pintle

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"k8s.io/apimachinery/pkg/util/yaml"

	"pintle.dev/pintle/internal/fields"
)

// crd is what the SDK needs to know of a CustomResourceDefinition.
type crd struct {
	Kind string `json:"kind"`
	Spec struct {
		Group string `json:"group"`
		Scope string `json:"scope"`
		Names struct {
			Kind   string `json:"kind"`
			Plural string `json:"plural"`
		} `json:"names"`
	} `json:"spec"`

	json json.RawMessage
}

// crds are parsed only when the host asks, as the garbage would swell the snapshot.
func (p *Plugin) crds() (all []crd) {
	if p.CRDs == nil {
		return nil
	}
	err := fs.WalkDir(p.CRDs, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		crds, err := readCRDs(p.CRDs, path)
		if err != nil {
			return fmt.Errorf("%s in Plugin.CRDs: %w", path, err)
		}
		all = append(all, crds...)
		return nil
	})
	return must(all, err)
}

func readCRDs(files fs.FS, path string) (all []crd, err error) {
	text, err := fs.ReadFile(files, path)
	if err != nil {
		return nil, err
	}
	for documents := yaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
		var next crd
		switch err := documents.Decode(&next.json); {
		case errors.Is(err, io.EOF):
			return all, nil
		case err != nil:
			return nil, err
		case len(next.json) == 0 || string(next.json) == "null":
			continue
		}
		if _, err := fields.Decode(next.json, &next); err != nil {
			return nil, err
		}
		if next.Kind != "CustomResourceDefinition" {
			return nil, fmt.Errorf("it holds the kind %q; embed only CustomResourceDefinitions", next.Kind)
		}
		all = append(all, next)
	}
}

func (e exports) CRDs() (all [][]byte) {
	for _, crd := range e.plugin.crds() {
		all = append(all, crd.json)
	}
	return all
}
