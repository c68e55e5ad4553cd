from concurrent.futures import ThreadPoolExecutor

from penchant.parallel import _blas_libraries, single_threaded_blas


def blas_threads():
    return {each["num_threads"] for each in _blas_libraries().info()}


def test_any_thread_can_set_the_limit_and_another_lift_it():
    usual = blas_threads()
    with single_threaded_blas():
        assert blas_threads() <= {1}
    limit = single_threaded_blas()
    with ThreadPoolExecutor(1) as other:
        other.submit(limit.__enter__).result()
        held = blas_threads()
        limit.__exit__(None, None, None)
        assert held <= {1}
        assert blas_threads() == usual
