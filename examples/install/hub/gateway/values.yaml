gatewayAddress: hub.example.com:443
gatewayServiceType: LoadBalancer
