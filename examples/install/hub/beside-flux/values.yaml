gitRepositoryCRD: false
