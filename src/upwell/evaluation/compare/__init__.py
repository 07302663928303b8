"""Whether oversampling helps."""
