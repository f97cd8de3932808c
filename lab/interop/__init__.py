"""The experiments of Galbally and Satta, "Biometric Sensor Interoperability: A Case Study in 3D Face Recognition"."""
