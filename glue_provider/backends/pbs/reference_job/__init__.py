"""The job by which a queue is judged.

demand          what it asks for, once the server has filled in the defaults
chunks          reading OpenPBS's `select` and `place`, for any job
openpbs         OpenPBS's defaults, and the vnodes that the job may use
placement_sets  which of those OpenPBS's placement sets leave to it
torque          Torque's defaults, and the nodes that the job may use
choices         which job that is for each VO
places          vnodes as places for it
builder         the job in the model's terms
"""
