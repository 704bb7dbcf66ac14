aggregatedAPI: false
