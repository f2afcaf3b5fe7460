"""svyblend"""
