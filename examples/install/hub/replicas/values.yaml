replicas: 3
store: oci://registry.example.com/pennant/layers
storeSecret: store-login
