"""A fabric in other forms, made from the model alone: no root, and no running lab."""
