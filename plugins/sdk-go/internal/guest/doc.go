// Package guest is the Wasm side of a plugin: the contract's imports and exports in the component
// model's canonical ABI, and what makes Go's runtime follow a call.
//
// Each call has an instance of its own, which starts from the snapshot that `pintle build` took.
package guest
