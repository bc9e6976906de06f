"""What holds for the whole server.

product     which PBS this is
schedulers  OpenPBS's schedulers, and the definitions of its resources
setup       the server, its queues and its vnodes, read together
"""
