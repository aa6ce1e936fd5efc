//! The contract as Wasmtime generates it.

wasmtime::component::bindgen!({
    path: "../../wit",
    world: "replacing-operator",
    imports: {
        "pintle:operator/reads.[method]observed.get": async | trappable,
        "pintle:operator/reads.[method]observed.list": async | trappable,
        "pintle:operator/reads.[method]observed.contributed": async | trappable,
        "pintle:operator/reads.[method]observed.availability": async | trappable,
        "pintle:operator/reads.[method]observed.allows": async | trappable,
        "pintle:operator/reads.[method]observed.fetch": async | trappable,
        "pintle:operator/reads.[method]observed.list-remote": async | trappable,
        "pintle:operator/reads.[method]observed.server-version": async | trappable,
        default: trappable,
    },
    exports: { default: async },
});
