//go:build !wasip1

package guest

import (
	"log"

	"pintle.dev/pintle/internal/contract"
)

// Serve ends the program, as only a host can call a plugin.
func Serve(name string, _ contract.Exports) {
	log.Fatalf("%s is a Pintle plugin; compile it with `pintle build`, and start it with `pintle run`", name)
}
