description: Pulls of public images from Docker Hub; no login and no push.
role: images

allow:
  - GET,HEAD registry-1.docker.io
  - GET auth.docker.io/token
  # Where the registry sends a client for the layers.
  - GET,HEAD production.cloudflare.docker.com
  - GET,HEAD production.cloudfront.docker.com
  - GET,HEAD docker-images-prod.6aa30f8b08e16409b46e0173d6de2f56.r2.cloudflarestorage.com
