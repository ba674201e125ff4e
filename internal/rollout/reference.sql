-- name: SetReferencePassed :exec
UPDATE rollouts SET reference_passed = @passed WHERE id = @id;
