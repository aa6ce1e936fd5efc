//go:build schemas

// Azure Service Operator's module has no CRDs. `cargo xtask setup` generates them from these
// packages, which hold the versions that the AKS plugin writes.

package main

import (
	_ "github.com/Azure/azure-service-operator/v2/api/containerservice/v1api20250301"
	_ "github.com/Azure/azure-service-operator/v2/api/containerservice/v1api20250801"
	_ "github.com/Azure/azure-service-operator/v2/api/containerservice/v20251002preview"
	_ "github.com/Azure/azure-service-operator/v2/api/kubernetesconfiguration/v1api20230501"
	_ "github.com/Azure/azure-service-operator/v2/api/network/v1api20201101"
	_ "github.com/Azure/azure-service-operator/v2/api/network/v1api20220701"
	_ "github.com/Azure/azure-service-operator/v2/api/resources/v1api20200601"
)
