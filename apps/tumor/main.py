"""The MONAI Label app: `monailabel start_server --app apps/tumor --studies DIR` loads the class that it finds here."""

from tumorlabel.server.app import TumorApp

__all__ = ["TumorApp"]
