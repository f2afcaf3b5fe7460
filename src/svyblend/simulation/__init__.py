"""Monte Carlo studies of the weighting methods.

simulation = Simulation(load_design("kern", trials=50, methods=["kw-main", "auto"]))
probability, nonprobability, study, truth = simulation.draw("A", 0)
simulation.run().summary()["summary"]
"""

from svyblend.simulation.design import load_design, shipped_designs
from svyblend.simulation.engine import Draw, Simulation
from svyblend.simulation.settings import Design
from svyblend.simulation.summary import Trials

__all__ = ["Design", "Draw", "Simulation", "Trials", "load_design", "shipped_designs"]
