serve: [OpenStackVersion, Glance, KeystoneApplicationCredential, Route, Certificate, Issuer, Topology]
