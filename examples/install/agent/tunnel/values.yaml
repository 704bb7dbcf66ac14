tunnel: "off"
