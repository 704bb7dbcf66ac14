proxy: http://proxy.example.com:3128
noProxy: .internal.example.com
