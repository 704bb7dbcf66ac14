image: mirror.example.com/pennant/pennant-agent:v1.0.0
imagePullSecret: mirror-login
