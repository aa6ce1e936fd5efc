// Command cluster-api runs the controllers and webhooks of Cluster API that an AKS cluster meets.
// Its own manager would do, but that serves its webhooks on every address.
package main

import (
	"errors"
	"flag"
	"log"
	"time"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubernetes "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	core "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/api/core/v1beta2/index"
	extensions "sigs.k8s.io/cluster-api/api/runtime/v1beta2"
	"sigs.k8s.io/cluster-api/controllers"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/feature"
	"sigs.k8s.io/cluster-api/webhooks"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

func main() {
	server := webhook.Options{Host: "127.0.0.1"}
	flag.IntVar(&server.Port, "webhook-port", 0, "the port of the webhooks")
	flag.StringVar(&server.CertDir, "webhook-cert-dir", "", "the folder with tls.crt and tls.key")
	flag.Parse()
	ctrl.SetLogger(klog.Background())
	must(feature.MutableGates.Set("ClusterTopology=true"))

	scheme := runtime.NewScheme()
	must(kubernetes.AddToScheme(scheme), apiextensions.AddToScheme(scheme))
	must(core.AddToScheme(scheme), extensions.AddToScheme(scheme))
	// No event tells the topology controller that a pool's kubelets have been upgraded, so it may go
	// on to the next pool only at a resync. Cluster API's own manager has one every ten minutes.
	resync := 5 * time.Second
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Scheme:        scheme,
		Cache:         cache.Options{SyncPeriod: &resync},
		Metrics:       metrics.Options{BindAddress: "0"},
		WebhookServer: webhook.NewServer(server),
	})
	must(err)

	ctx, client, reader := ctrl.SetupSignalHandler(), manager.GetClient(), manager.GetAPIReader()
	var one controller.Options
	must(index.AddDefaultIndexes(ctx, manager))
	clusters, err := clustercache.SetupWithManager(ctx, manager, clustercache.Options{
		SecretClient: client,
		Cache: clustercache.CacheOptions{
			Indexes: []clustercache.CacheOptionsIndex{clustercache.NodeProviderIDIndex},
		},
		Client: clustercache.ClientOptions{UserAgent: "cluster-api"},
	}, one)
	must(err)

	cluster := controllers.ClusterReconciler{
		Client: client, APIReader: reader, ClusterCache: clusters, RemoteConnectionGracePeriod: time.Minute,
	}
	pool := controllers.MachinePoolReconciler{Client: client, APIReader: reader, ClusterCache: clusters}
	class := controllers.ClusterClassReconciler{Client: client}
	topology := controllers.ClusterTopologyReconciler{Client: client, APIReader: reader, ClusterCache: clusters}
	must(
		cluster.SetupWithManager(ctx, manager, one),
		pool.SetupWithManager(ctx, manager, one),
		class.SetupWithManager(ctx, manager, one),
		topology.SetupWithManager(ctx, manager, one),
		(&webhooks.Cluster{Client: client, ClusterCacheReader: clusters}).SetupWebhookWithManager(manager),
		(&webhooks.ClusterClass{Client: client}).SetupWebhookWithManager(manager),
		(&webhooks.MachinePool{}).SetupWebhookWithManager(manager),
	)
	must(manager.Start(ctx))
}

func must(results ...error) {
	if err := errors.Join(results...); err != nil {
		log.Fatal(err)
	}
}
