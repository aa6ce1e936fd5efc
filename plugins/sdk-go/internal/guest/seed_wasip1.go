package guest

import (
	"math/rand/v2"
	"runtime"
	"unsafe"

	utilrand "k8s.io/apimachinery/pkg/util/rand"
)

// The runtime seeds its generator once, before the snapshot. It is behind math/rand, math/rand/v2,
// hash/maphash and the order of maps, and has no public way to be seeded again. So these reach into
// the runtime, and checkReseed fails the build with any Go whose runtime no longer fits them.

//go:linkname globalRand runtime.globalRand
var globalRand struct {
	lock  uintptr
	seed  [32]byte
	state byte
}

//go:linkname initState internal/chacha8rand.(*State).Init
func initState(state unsafe.Pointer, seed [32]byte)

//go:linkname currentThread runtime.getm
func currentThread() uintptr

//go:linkname seedThread runtime.mrandinit
func seedThread(thread uintptr)

// reseed is for every generator but crypto/rand, which the adapter answers from the host.
func reseed(seed [32]byte) {
	initState(unsafe.Pointer(&globalRand.state), seed)
	seedThread(currentThread())
	// It seeds itself from the clock as it starts, and operators make names and passwords with it.
	utilrand.Seed(rand.Int64())
}

func checkReseed() {
	draw := func(seed byte) uint64 {
		reseed([32]byte{31: seed})
		return rand.Uint64()
	}
	if first := draw(1); draw(2) == first || draw(1) != first {
		panic("the SDK cannot seed the runtime of " + runtime.Version() + "; take a later SDK, or set GOTOOLCHAIN to an earlier Go")
	}
}
