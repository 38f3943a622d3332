# The pages and the API must share one origin. Patch in your host, its certificate and your ingress class.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: harrow
spec:
  tls:
    - {hosts: [harrow.example.com], secretName: harrow-tls}
  rules:
    - host: harrow.example.com
      http:
        paths:
          - {path: /api, pathType: Prefix, backend: {service: {name: control-plane, port: {name: http}}}}
          - {path: /signin, pathType: Exact, backend: {service: {name: control-plane, port: {name: http}}}}
          - {path: /openapi.json, pathType: ImplementationSpecific, backend: {service: {name: control-plane, port: {name: http}}}}
          - {path: /, pathType: Prefix, backend: {service: {name: dashboard, port: {name: http}}}}
