package lokistack

import rego.v1

default allow := false

# One role must grant the resource, the permission and the tenant together.
allow if {
	some role in data.roles
	role.name in held_roles
	input.resource in role.resources
	input.permission in role.permissions
	input.tenant in role.tenants
}

held_roles contains name if {
	some binding in data.roleBindings
	some subject in binding.subjects
	is_caller(subject)
	some name in binding.roles
}

is_caller(subject) if {
	subject.kind == "user"
	subject.name == input.subject
}

is_caller(subject) if {
	subject.kind == "group"
	subject.name in input.groups
}
