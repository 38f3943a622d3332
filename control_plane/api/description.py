"""`python -m control_plane.api.description` prints the OpenAPI document, with no server or database."""

import json

from control_plane.api.app import create_routes

if __name__ == "__main__":
    print(json.dumps(create_routes().openapi()))
