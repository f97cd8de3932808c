"""The wire format, the client library and the door controllers. Imports without OpenCV or the models."""
