#!/bin/sh
# Written by `glue-provider install`. BDII runs this every two minutes.
${exports}cd /
exec ${command} "$$@"
