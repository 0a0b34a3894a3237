"""The mathematics of AEPC, which the expression fit and the streaming fit share."""
