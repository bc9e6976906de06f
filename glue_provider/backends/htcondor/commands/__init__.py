"""What is run, and how its text is cut into records.

queries      each command, with its columns
expressions  writing the ClassAd expressions that those columns are
rows         cutting an answer into rows, and reading their cells
ads          cutting a ClassAd into its attributes
matcher      which slots a job matches, as HTCondor evaluates it
"""
