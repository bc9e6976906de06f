"""The job by which a queue is judged.

demand   what it asks for, once the server has filled in the defaults
chunks   reading OpenPBS's `select` and `place`, for any job
openpbs  OpenPBS's defaults, and the vnodes that the job may use
torque   the same for Torque
choices  which job that is for each VO
places   vnodes as places for it
builder  the job in the model's terms
"""
