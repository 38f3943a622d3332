"""What users can do with tasks and findings. The CLI and the API both call this, and add only presentation."""

from control_plane.service.facade import Service

__all__ = ["Service"]
