image: mirror.example.com/pennant/pennant-hub:v1.0.0
imagePullSecret: mirror-login
