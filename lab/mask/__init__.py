"""The experiments of "Spoofing in 2D Face Recognition with 3D Masks" (Erdogmus and Marcel, BTAS 2013).

`study` runs them all: `clips` lists the videos, `features` reduces each to a few vectors, `splits` cross-validates the
`classifiers`, `recognition` attacks the face verifiers, and `report` writes the tables and figures.
"""
