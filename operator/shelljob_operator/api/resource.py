from .kind import Resource as Resource
