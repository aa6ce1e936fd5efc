//! The settings of a pool's kubelets and kernels. They serialise straight into ASO's object, which
//! spells the acronyms in the names of sysctls as words.

use pintle_sdk::prelude::*;

records! {
    pub struct Kubelet {
        /// Each must be kernel.sem, or begin with kernel.shm, kernel.msg, fs.mqueue. or net.
        #[serde(default)]
        pub allowed_unsafe_sysctls: Vec<String>,
        #[schemars(range(min = 2))]
        container_log_max_files: Option<i64>,
        #[serde(rename = "containerLogMaxSizeMB")]
        container_log_max_size_mb: Option<i64>,
        cpu_cfs_quota: Option<bool>,
        /// In milliseconds, such as 100ms.
        pub cpu_cfs_quota_period: Option<String>,
        cpu_manager_policy: Option<CpuPolicy>,
        pub fail_swap_on: Option<bool>,
        #[schemars(range(min = 0, max = 100))]
        pub image_gc_high_threshold: Option<i64>,
        #[schemars(range(min = 0, max = 100))]
        pub image_gc_low_threshold: Option<i64>,
        #[schemars(range(min = -1))]
        pod_max_pids: Option<i64>,
        topology_manager_policy: Option<TopologyPolicy>,
    }

    pub struct Linux {
        /// Needs failSwapOn false in kubeletConfig.
        #[serde(rename = "swapFileSizeMB")]
        #[schemars(range(min = 1))]
        pub swap_file_size_mb: Option<i64>,
        pub sysctls: Option<Sysctls>,
        transparent_huge_page_defrag: Option<Defrag>,
        transparent_huge_page_enabled: Option<HugePages>,
    }

    pub struct Sysctls {
        /// Two ports with a space between them: from 1024 to 60999, and from 32768 to 65000.
        #[serde(rename(deserialize = "netIpv4IPLocalPortRange"))]
        pub net_ipv4_ip_local_port_range: Option<String>,
        #[serde(rename(deserialize = "netIpv4TCPTwReuse"))]
        net_ipv4_tcp_tw_reuse: Option<bool>,
        #[schemars(range(min = 65536, max = 6553500))]
        fs_aio_max_nr: Option<i64>,
        #[schemars(range(min = 8192, max = 12000500))]
        fs_file_max: Option<i64>,
        #[schemars(range(min = 781250, max = 2097152))]
        fs_inotify_max_user_watches: Option<i64>,
        #[schemars(range(min = 8192, max = 20000500))]
        fs_nr_open: Option<i64>,
        #[schemars(range(min = 20, max = 513785))]
        kernel_threads_max: Option<i64>,
        #[schemars(range(min = 1000, max = 3240000))]
        net_core_netdev_max_backlog: Option<i64>,
        #[schemars(range(min = 20480, max = 4194304))]
        net_core_optmem_max: Option<i64>,
        #[schemars(range(min = 212992, max = 134217728))]
        net_core_rmem_default: Option<i64>,
        #[schemars(range(min = 212992, max = 134217728))]
        net_core_rmem_max: Option<i64>,
        #[schemars(range(min = 4096, max = 3240000))]
        net_core_somaxconn: Option<i64>,
        #[schemars(range(min = 212992, max = 134217728))]
        net_core_wmem_default: Option<i64>,
        #[schemars(range(min = 212992, max = 134217728))]
        net_core_wmem_max: Option<i64>,
        #[schemars(range(min = 128, max = 80000))]
        net_ipv4_neigh_default_gc_thresh1: Option<i64>,
        #[schemars(range(min = 512, max = 90000))]
        net_ipv4_neigh_default_gc_thresh2: Option<i64>,
        #[schemars(range(min = 1024, max = 100000))]
        net_ipv4_neigh_default_gc_thresh3: Option<i64>,
        #[serde(rename(deserialize = "netIpv4TCPFinTimeout"))]
        #[schemars(range(min = 5, max = 120))]
        net_ipv4_tcp_fin_timeout: Option<i64>,
        #[serde(rename(deserialize = "netIpv4TCPKeepaliveProbes"))]
        #[schemars(range(min = 1, max = 15))]
        net_ipv4_tcp_keepalive_probes: Option<i64>,
        #[serde(rename(deserialize = "netIpv4TCPKeepaliveTime"))]
        #[schemars(range(min = 30, max = 432000))]
        net_ipv4_tcp_keepalive_time: Option<i64>,
        #[serde(rename(deserialize = "netIpv4TCPkeepaliveIntvl"))]
        #[schemars(range(min = 1, max = 75))]
        net_ipv4_tcpkeepalive_intvl: Option<i64>,
        #[serde(rename(deserialize = "netIpv4TCPMaxSynBacklog"))]
        #[schemars(range(min = 128, max = 3240000))]
        net_ipv4_tcp_max_syn_backlog: Option<i64>,
        #[serde(rename(deserialize = "netIpv4TCPMaxTwBuckets"))]
        #[schemars(range(min = 8000, max = 1440000))]
        net_ipv4_tcp_max_tw_buckets: Option<i64>,
        #[schemars(range(min = 65536, max = 147456))]
        net_netfilter_nf_conntrack_buckets: Option<i64>,
        #[schemars(range(min = 131072, max = 1048576))]
        net_netfilter_nf_conntrack_max: Option<i64>,
        #[schemars(range(min = 65530, max = 262144))]
        vm_max_map_count: Option<i64>,
        #[schemars(range(min = 0, max = 100))]
        vm_swappiness: Option<i64>,
        #[schemars(range(min = 1, max = 500))]
        vm_vfs_cache_pressure: Option<i64>,
    }
}

choices! {
    #[serde(rename_all = "lowercase")]
    enum CpuPolicy {
        None,
        Static,
    }

    #[serde(rename_all = "kebab-case")]
    enum TopologyPolicy {
        None,
        BestEffort,
        Restricted,
        SingleNumaNode,
    }

    #[serde(rename_all = "lowercase")]
    enum Defrag {
        Always,
        Defer,
        #[serde(rename = "defer+madvise")]
        DeferMadvise,
        Madvise,
        Never,
    }

    #[serde(rename_all = "lowercase")]
    enum HugePages {
        Always,
        Madvise,
        Never,
    }
}
