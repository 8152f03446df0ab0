"""The MONAI Label app and its REST calls. Only this package imports monailabel."""
